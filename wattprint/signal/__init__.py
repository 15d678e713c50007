"""Functions on arrays: cycles, switching events, V-I images, features, grids and windows."""
