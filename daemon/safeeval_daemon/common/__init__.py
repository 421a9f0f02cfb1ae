"""What every layer uses: wording, the terminal, HTML, logs, signals and exported files."""
