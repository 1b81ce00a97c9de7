"""Files and pandas tables, in and out."""
