"""MXNet's files: symbol JSON, .params and archives, finding a checkpoint's files, and atomic writes."""
