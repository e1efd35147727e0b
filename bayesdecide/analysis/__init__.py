"""Questions asked of a fitted classifier: its error, its fit and the shares of its classes."""
