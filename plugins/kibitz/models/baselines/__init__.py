"""These are the published models that So-TVAE and SARN are compared with, one file a paper."""
