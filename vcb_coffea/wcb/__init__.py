"""What is particular to W → bc. The core never imports it."""
