"""What credentials and personal data look like."""
