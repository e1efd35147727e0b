"""Tables and labels to arrays, with every input error."""
