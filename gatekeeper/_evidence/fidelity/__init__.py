"""Whether a framework's account of a run matches what passed at the model's interface."""
