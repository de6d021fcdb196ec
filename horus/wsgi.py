from django.core.wsgi import get_wsgi_application

from horus import settings_module

settings_module.choose()

application = get_wsgi_application()
