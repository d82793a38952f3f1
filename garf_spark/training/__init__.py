"""Select and launch the processes that train the SeqGAN: the driver, Horovod or TorchDistributor."""
