import pytest
import torch

from tests.nn.catalogue import MODULES


@pytest.fixture(params=MODULES)
def module(request):
    module = MODULES[request.param]().double().eval()
    for parameter in module.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return module
