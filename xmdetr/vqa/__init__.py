"""What every English model offers, MDETR and BLIP behind it, and packs."""
