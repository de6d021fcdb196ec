class FileError(Exception):
    """The file cannot be applied. The message says where and why, and is for the user."""
