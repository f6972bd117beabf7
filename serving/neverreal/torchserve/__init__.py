"""TorchServe: our handlers and archives, and a private server behind the HTTP layer."""
