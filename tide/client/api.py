from tide.client.bookings import Bookings
from tide.client.interactive import Interactive
from tide.client.money import Money
from tide.client.projects import Projects
from tide.client.results import Results
from tide.client.sweeps import Sweeps


class Client(Bookings, Sweeps, Interactive, Results, Projects, Money):
    """A connection to one server. Without arguments, it uses TIDE_URL and TIDE_TOKEN, or `tidectl login`'s.

    A request that gets no answer is sent again up to `retries` times, if that cannot do anything twice.
    """
