"""What a site's people, base rate and labels change in its model."""
