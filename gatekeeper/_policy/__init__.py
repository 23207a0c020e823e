"""Policy files, read into validated settings."""
