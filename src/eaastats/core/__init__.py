"""What every analysis shares: checked columns, designs, results and errors."""
