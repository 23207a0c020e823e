"""Running policies over captures. These analyses return data and render nothing."""
