"""The image loader: manifests, file formats, and nodule crops from CT scans."""
