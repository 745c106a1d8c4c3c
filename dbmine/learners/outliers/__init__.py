"""Methods that score how odd each row is."""
