"""Similar series and motifs."""
