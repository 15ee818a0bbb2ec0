"""From what any file format holds to tagged events: cuts, truth and scores."""
