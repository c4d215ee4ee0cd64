sources:
  - name: raw_images
    schema: raw
    tables:
      - name: images
        description: >
          One row per row of a manifest or file of a directory: its metadata, as text, with the image's
          dimensions or the reason why it could not be decoded.
      - name: image_pixels
        description: The decoded bytes of each image and of its mask, in chunks of 1,000 that begin at `start`.
