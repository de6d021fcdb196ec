"""How an operator tells that Horus is well: health routes, metrics and the doctor."""
