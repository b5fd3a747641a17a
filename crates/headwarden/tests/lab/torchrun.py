"""torchrun, for Debian's PyTorch, which is built without the libuv that its store asks for."""

from functools import partial

from torch.distributed import TCPStore, run
from torch.distributed.elastic.rendezvous import static_tcp_rendezvous

static_tcp_rendezvous.TCPStore = partial(TCPStore, use_libuv=False)
run.main()
