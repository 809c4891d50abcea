"""How a table's cells become the generators' inputs."""
