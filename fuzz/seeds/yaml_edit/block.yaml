# top
- 'k': |
    é
  l:
