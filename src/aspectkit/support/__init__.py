"""Private. What every layer needs: notes, extras, whole files and threads."""
