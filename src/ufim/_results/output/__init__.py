"""Results as frames, files and tables. Each module is imported when first needed."""
