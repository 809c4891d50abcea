"""The default method's data GAN and mask GAN."""
