"""JavaScript programs that use Stately's inspector: their frames become an ordinary live recording."""
