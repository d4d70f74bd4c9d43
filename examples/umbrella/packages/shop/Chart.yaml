apiVersion: v2
name: shop
description: An application that needs a Widget
version: 1.0.0
