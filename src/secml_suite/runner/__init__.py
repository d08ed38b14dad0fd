"""From a command line to stored runs. The only importer of Hydra."""
