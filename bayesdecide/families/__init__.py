"""Models of the class-conditional densities, behind the interface in `base`."""
