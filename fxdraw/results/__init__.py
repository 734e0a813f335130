"""What the public calls return, and saving it. Pickles name these modules, so they stay."""
