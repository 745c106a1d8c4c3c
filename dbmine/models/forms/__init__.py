"""The forms that a learnt model takes. Each is a few arrays, and writes the SQL that scores a row with them."""
