"""Training the classifier of charges that comes with the package."""
