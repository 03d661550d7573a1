"""MDETR (Kamath et al., 2021) as an English model."""
