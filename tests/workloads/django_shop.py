"""A small Django site: middleware, the ORM on SQLite, and a template. Serve it with one worker."""
import time

import django
from django.conf import settings

settings.configure(
    ALLOWED_HOSTS=["shop"], ROOT_URLCONF=__name__, SECRET_KEY="test", USE_TZ=True, TIME_ZONE="UTC",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}},
    MIDDLEWARE=["django.middleware.common.CommonMiddleware", "django.middleware.gzip.GZipMiddleware"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}])
django.setup()

from django.core.wsgi import get_wsgi_application
from django.db import connection, models
from django.http import HttpResponse
from django.template import engines
from django.urls import path


class Product(models.Model):
    name = models.CharField(max_length=40)
    price = models.DecimalField(max_digits=8, decimal_places=2)

    class Meta:
        app_label = "shop"


PAGE = engines["django"].from_string(
    "{% for product in products %}<li>{{ product.name|title }} {{ product.price|floatformat:2 }}{% endfor %}")


def find_products():
    return list(Product.objects.filter(name__contains="7").order_by("-price")[:200])


def render_page(products):
    return PAGE.render({"products": products[:20]})


SPENT = {"query": 0.0, "all": 0.0}


def catalogue(request):
    start = time.thread_time()
    products = find_products()
    SPENT["query"] += time.thread_time() - start
    response = HttpResponse(render_page(products))
    SPENT["all"] += time.thread_time() - start
    return response


def query_share(request):
    """The right answer: find_products() as a percentage of catalogue(), since this was last asked."""
    share = 100 * SPENT["query"] / SPENT["all"]
    SPENT.update(query=0.0, all=0.0)
    return HttpResponse(f"{share:.1f}")


with connection.schema_editor() as editor:
    editor.create_model(Product)
Product.objects.bulk_create(Product(name=f"product {number}", price=number * 37 % 1000) for number in range(5000))
connection.close()

urlpatterns = [path("", catalogue), path("share", query_share)]
application = get_wsgi_application()
