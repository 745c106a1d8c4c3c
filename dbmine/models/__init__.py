"""What a model is, and the SQL that scores with it. Nothing here learns, or imports a compiler."""
