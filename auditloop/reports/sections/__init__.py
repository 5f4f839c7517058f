"""One module an audit: the charts and grids of its section. Its words are in the template of the same name."""
