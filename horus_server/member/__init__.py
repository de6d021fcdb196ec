"""The page for members at /, and the custom element that hosts embed."""
