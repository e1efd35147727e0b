"""What defends an answer: why this class, which columns matter, how strong the evidence is, what to measure next."""
