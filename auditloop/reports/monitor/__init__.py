"""The monitor: evidence added up over an audit's periods, derived from its stored runs alone."""
