"""Writes the example tables. They are invented, with a few patterns planted for the examples to find."""

import csv
import math
import random
from datetime import date, datetime, timedelta
from pathlib import Path

PRICES = {
    "apples": 2.4, "bananas": 1.6, "basil": 1.5, "beer": 7.9, "bread": 2.8, "butter": 3.1, "cereal": 3.9,
    "charcoal": 6.5, "cheese": 4.6, "chocolate": 2.2, "coffee": 6.8, "crisps": 1.9, "eggs": 3.2, "filters": 1.8,
    "flour": 1.2, "jam": 2.9, "milk": 1.1, "mozzarella": 2.3, "olive oil": 8.4, "pasta": 1.4, "rice": 2.1,
    "sausages": 4.8, "soap": 2.5, "sugar": 1.3, "tea": 3.4, "tomatoes": 2.6, "wine": 9.5, "yogurt": 0.9,
}  # fmt: skip
STAPLES = {"milk": 0.35, "bread": 0.3, "bananas": 0.2, "eggs": 0.15, "apples": 0.15}
OCCASIONS = [  # how often, in which stores, and what is bought
    (0.10, ("Harbour", "Station"), ("tomatoes", "mozzarella", "basil")),
    (0.08, ("Harbour", "Station"), ("flour", "sugar", "butter", "eggs")),
    (0.12, ("Harbour", "Station"), ("coffee", "filters")),
    (0.16, ("Harbour",), ("charcoal", "sausages", "beer")),
    (0.16, ("Station",), ("wine", "cheese")),
]


def students(rng):
    yield "student_id", "major", "birth_place", "gpa", "family_income"
    for number in range(1, 601):
        major = rng.choices(["CS", "Physics", "History"], [5, 2, 2])[0]
        place = rng.choices(["Seoul", "Busan", "Daegu", "Jeju"], [6, 2, 1, 1])[0]
        income = round(rng.lognormvariate(10.9, 0.4), -2)
        gpa = rng.gauss(3.1, 0.3)
        if major == "CS" and place == "Seoul":  # here the best marks go with the lowest incomes, and the reverse
            gpa = (
                rng.gauss(3.8, 0.12)
                if income < 42_000
                else rng.gauss(2.5, 0.15)
                if income > 70_000
                else rng.gauss(3.15, 0.2)
            )
        yield number, major, place, round(min(gpa, 4.0), 2), int(income)


def sales(rng):
    yield "order_id", "day", "store", "product", "price"
    for number in range(1, 1201):
        store, day = rng.choice(["Harbour", "Station"]), date(2026, 3, 1) + timedelta((number - 1) // 20)
        basket = {product for product in PRICES if rng.random() < STAPLES.get(product, 0.035)}
        for chance, stores, products in OCCASIONS:
            if store in stores and rng.random() < chance:
                basket |= {product for product in products if rng.random() < 0.85}
        yield from ((number, day, store, product, PRICES[product]) for product in sorted(basket))


def loans(rng):
    yield "loan_id", "opened", "purpose", "housing", "income", "amount", "months", "late_payments", "defaulted"
    for number in range(1, 3001):
        purpose = rng.choices(["car", "home", "education", "business", "holiday"], [4, 3, 1, 1, 1])[0]
        housing = rng.choices(["own", "rent", "family"], [4, 5, 1])[0]
        income, amount = int(round(rng.lognormvariate(10.6, 0.4), -2)), int(round(rng.lognormvariate(9, 0.6), -2))
        months, late = rng.choice([12, 24, 36, 48, 60]), rng.choices(range(5), [60, 20, 10, 6, 4])[0]
        is_stated = rng.random() > 0.08
        risk = -3.2 + 2.4 * (late >= 2) + 1.8 * (amount > 12_000 and housing == "rent") + 1.2 * (not is_stated)
        risk += 1.3 * (purpose in ("business", "holiday")) + 0.9 * (income < 28_000)
        opened, defaulted = date(2024, 1, 1) + timedelta(number // 5), rng.random() < 1 / (1 + math.exp(-risk))
        yield number, opened, purpose, housing, income if is_stated else None, amount, months, late, defaulted


def payments(rng):
    yield "payment_id", "card_type", "merchant", "country", "hour", "amount", "km_from_home", "is_fraud"
    usual = {"grocer": (35, 17), "fuel": (55, 9), "cafe": (8, 10), "restaurant": (60, 20), "electronics": (220, 15)}
    for number in range(1, 4001):
        card = rng.choices(["personal", "business"], [4, 1])[0]
        merchant = rng.choices(list(usual), [6, 3, 5, 3, 1])[0]
        amount = usual[merchant][0] * rng.lognormvariate(0, 0.35) * (4 if card == "business" else 1)
        hour, km = min(max(round(rng.gauss(usual[merchant][1], 2)), 6), 23), rng.expovariate(1 / 6)
        country, is_fraud = rng.choices(["home", "neighbour"], [9, 1])[0], rng.random() < 0.008
        if is_fraud:  # a large purchase, one at night and far away, or one from an unheard-of place
            way = rng.randrange(3)
            amount *= rng.uniform(20, 40) if way == 0 else 1
            hour, km = (rng.randrange(1, 5), rng.uniform(60, 120)) if way == 1 else (hour, km)
            country = f"overseas {rng.randrange(9)}" if way == 2 else country
        yield number, card, merchant, country, hour, round(amount, 2), round(km, 1), is_fraud


def customers(rng):
    yield "customer_id", "channel", "age", "days_since_order", "orders", "spend"
    kinds = [
        (5, "web", 27, 20, 9, 30),
        (3, "shop", 58, 35, 5, 60),
        (4, "web", 40, 260, 1.5, 35),
        (1, "phone", 47, 10, 30, 220),
    ]
    for number in range(1, 1501):
        _, channel, age, days, orders, ticket = rng.choices(kinds, [kind[0] for kind in kinds])[0]
        channel = channel if rng.random() < 0.8 else rng.choice(["web", "shop", "phone"])
        orders, age = math.ceil(orders * rng.lognormvariate(0, 0.35)), round(rng.gauss(age, 5))
        spend = round(orders * ticket * rng.lognormvariate(0, 0.3), 2)
        yield (
            number,
            channel,
            age if rng.random() > 0.03 else None,
            round(days * rng.lognormvariate(0, 0.25)),
            orders,
            spend,
        )


def clicks(rng):
    yield "visit", "clicked_at", "page"
    onward = {  # None ends the visit
        "home": {"search": 5, "offers": 2, "help": 1, None: 2},
        "search": {"product": 7, "search": 2, None: 1},
        "offers": {"product": 6, "home": 1, None: 3},
        "product": {"reviews": 3, "cart": 1, "search": 3, None: 3},
        "reviews": {"cart": 6, "product": 2, None: 2},
        "cart": {"purchase": 5, "shipping": 3, None: 2},
        "shipping": {"purchase": 1, "help": 2, None: 5},
        "help": {"home": 2, None: 5},
        "purchase": {None: 1},
    }
    for visit in range(1, 901):
        time = datetime(2026, 3, 1) + timedelta(seconds=visit * 2900 + rng.randrange(2000))
        page = rng.choices(["home", "search", "offers"], [6, 3, 1])[0]
        while page:
            yield visit, time, page
            time += timedelta(seconds=math.ceil(rng.lognormvariate(4.8 if page == "reviews" else 3.5, 0.7)))
            page = rng.choices(list(onward[page]), onward[page].values())[0]


def takings(rng):
    yield "store", "day", "revenue"
    weekend, weekdays = (0.8, 0.8, 0.85, 0.9, 1.1, 1.45, 1.1), (1.15, 1.15, 1.15, 1.15, 1.2, 0.7, 0.5)
    stores = {  # revenue on the first day, growth in a year, and the days of the week
        "Airport": (5200, 0.0, (1, 1, 1, 1, 1, 1, 1)),
        "Campus": (1500, -0.15, weekdays),
        "Harbour": (3000, 0.25, weekend),
        "Market": (2100, 0.2, weekend),
        "Station": (4000, 0.05, weekdays),
    }
    for store, (first, growth, week) in stores.items():
        for number in range(364):
            day = date(2025, 3, 3) + timedelta(number)
            revenue = first * (1 + growth * number / 364) * week[day.weekday()] * rng.lognormvariate(0, 0.04)
            revenue *= 0.75 if store == "Airport" and number >= 250 else 1  # a rival opens
            revenue *= 2.2 if store == "Harbour" and number == 131 else 1  # a regatta
            if not (day.month == 12 and day.day == 25):
                yield store, day, round(revenue, 2)


def reviews(rng):
    yield "review_id", "product", "stars", "body"
    features = {  # how often each pleases
        "camera": {"lens": 0.9, "battery": 0.25, "zoom": 0.7, "screen": 0.6, "strap": 0.4},
        "kettle": {"handle": 0.8, "lid": 0.3, "spout": 0.6, "cable": 0.4, "filter": 0.7},
        "headphones": {"sound": 0.9, "battery": 0.7, "bass": 0.75, "case": 0.45, "microphone": 0.2},
    }
    uses = {
        "camera": ["I take photos of birds", "I shoot video on holiday", "I take pictures of my children"],
        "kettle": ["I boil water for tea", "I make coffee in the kitchen", "I boil water every morning"],
        "headphones": ["I listen to music on the train", "I take calls at the office", "I listen to podcasts"],
    }
    good = ["excellent", "great", "very good", "wonderful", "solid", "not bad at all"]
    bad = ["poor", "terrible", "flimsy", "disappointing", "awful", "not good"]
    forms = ["The {} is {}.", "I find the {} {}.", "After a month the {} is {}."]
    for number in range(1, 601):
        product, mood = rng.choice(list(features)), rng.uniform(-0.45, 0.45)
        verdicts = {
            each: rng.random() < features[product][each] + mood for each in rng.sample(list(features[product]), 3)
        }
        sentences = [
            rng.choice(forms).format(each, rng.choice(good if is_good else bad)) for each, is_good in verdicts.items()
        ]
        pleased = sum(verdicts.values())
        ending = ["I want a refund.", "I would not buy it again.", "I am happy with this {}.", "I love this {}."][
            pleased
        ]
        yield (
            number,
            product,
            [1, 2, 4, 5][pleased],
            " ".join([f"{rng.choice(uses[product])}.", *sentences, ending.format(product)]),
        )


def ratings(rng):
    yield "viewer", "film", "genre", "stars", "day"
    genres = {
        "space": ("Orbit", "Comet", "Signal", "Moon", "Probe"),
        "romance": ("Letter", "Waltz", "Garden", "Promise", "Summer"),
        "crime": ("Alibi", "Heist", "Witness", "Ledger", "Verdict"),
        "comedy": ("Picnic", "Uncle", "Wedding", "Holiday", "Goose"),
    }
    films = [
        (f"The {lead} {noun}", genre, rng.gauss(0, 0.45), rng.lognormvariate(0, 0.6))
        for genre, nouns in genres.items()
        for noun in nouns
        for lead in ("Last", "Long", "Lost", "Red")
    ]
    for viewer in range(1, 301):
        taste, leniency = {genre: rng.gauss(0, 0.9) for genre in genres}, rng.gauss(3.2, 0.3)
        for film, genre, quality, fame in films:
            if rng.random() < 0.13 * fame * math.exp(0.8 * taste[genre]):
                stars = min(max(round(leniency + quality + taste[genre] + rng.gauss(0, 0.4)), 1), 5)
                yield viewer, film, genre, stars, date(2026, 1, 1) + timedelta(rng.randrange(180))


if __name__ == "__main__":
    for table in (students, sales, loans, payments, customers, clicks, takings, reviews, ratings):
        with Path(__file__).with_name(f"{table.__name__}.csv").open("w", newline="") as out:
            csv.writer(out, lineterminator="\n").writerows(table(random.Random(0)))
