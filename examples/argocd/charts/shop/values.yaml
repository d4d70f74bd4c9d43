owner: nobody
size: 3
