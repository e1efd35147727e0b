"""A fitted family or stack joined with a class prior: the statistics of a classifier, on encoded rows."""
