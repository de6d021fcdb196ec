"""The screens for schedules, and the record of their changes."""
