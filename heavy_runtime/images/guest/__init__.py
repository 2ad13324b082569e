"""What goes into a build's container. The host never imports it."""
