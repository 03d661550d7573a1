"""One file a recipe: what it adds to a model, its streams, rates and defaults."""

RECIPES = {
    "default": "xmdetr.recipes.default:Default",
    "paper": "xmdetr.recipes.paper:Paper",
    "bridge": "xmdetr.recipes.bridge:Bridge",
    "restate": "xmdetr.recipes.restate:Restate",
}
