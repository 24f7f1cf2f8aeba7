"""Linear face models: loading, sampling, fitting to landmarks and rendering."""
