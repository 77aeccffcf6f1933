"""Files that hold a conversation. Each reader makes `turns` of its format, and `writing` makes events of those."""
