"""Context-tree weighting, tree selection and sequential prediction on data."""
