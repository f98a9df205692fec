"""What every layer needs: notes, extras, stored files, the guard on `--out`, and threads."""
