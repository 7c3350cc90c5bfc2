"""The instance types of AWS, GCP and Azure: their prices, and the nodes that EKS, GKE and AKS make of them."""
