from django.core.wsgi import get_wsgi_application

from simulator.store import setup

setup.start()
application = get_wsgi_application()
