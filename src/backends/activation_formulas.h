// The activations, for every device. It has no guard, and is included within a namespace that has <numbers> and
// graph/parameters.h at hand and defines: `Vector`, of one float or several; `splat`, `polynomial` and
// `unclamped_exp2_plus`; Highway's arithmetic in `hn`; and DDIM_FORMULA, which declares an inline function.

constexpr float kLog2E = std::numbers::log2e_v<float>;

// The clamp also keeps slow subnormal numbers out of later products.
DDIM_FORMULA Vector exp2_plus(Vector power, Vector addend) {
  constexpr float kLimit = 60;
  return unclamped_exp2_plus(hn::Max(splat(-kLimit), hn::Min(splat(kLimit), power)), addend);
}

// numerator / (1 + e^-x)
DDIM_FORMULA Vector times_sigmoid(Vector numerator, Vector x) {
  return hn::Div(numerator, exp2_plus(hn::Mul(x, splat(-kLog2E)), splat(1)));
}

// A clamp may turn NaN into a number; an activation must not.
DDIM_FORMULA Vector keeping_nan(Vector result, Vector x) { return hn::IfThenElse(hn::IsNaN(x), x, result); }

// max(x, 0) - |x| Phi(-|x|), with a minimax fit to log2 Phi that is good to 1e-7 in the result.
DDIM_FORMULA Vector gelu(Vector x) {
  const Vector size = hn::Min(hn::Abs(x), splat(6));
  const Vector tail =
      unclamped_exp2_plus(polynomial<7>(size, {3.15687875e-05F, -0.000755222643F, 0.00803195253F, -0.0533309576F,
                                               -0.458837456F, -1.15117713F, -0.999996086F}),
                          splat(0));
  return hn::NegMulAdd(size, tail, hn::IfThenZeroElse(hn::Lt(x, splat(0)), x));
}

DDIM_FORMULA Vector gelu_by_tanh(Vector x) {
  constexpr float kTwiceRootOfTwoOverPi = 1.5957691216F;
  return times_sigmoid(
      x, hn::Mul(x, hn::MulAdd(hn::Mul(x, x), splat(0.044715F * kTwiceRootOfTwoOverPi), splat(kTwiceRootOfTwoOverPi))));
}

DDIM_FORMULA Vector mish(Vector x) {
  const Vector e = exp2_plus(hn::Mul(x, splat(kLog2E)), splat(0));
  const Vector n = hn::Mul(e, hn::Add(e, splat(2)));
  return hn::Mul(x, hn::Div(n, hn::Add(n, splat(2))));
}

DDIM_FORMULA Vector hyperbolic_tangent(Vector x) {
  // Near zero the series keeps the relative precision that the difference would lose.
  const Vector series = hn::Mul(x, polynomial<4>(hn::Mul(x, x), {-17.0F / 315, 2.0F / 15, -1.0F / 3, 1}));
  return hn::IfThenElse(hn::Gt(hn::Abs(x), splat(0.2F)), hn::Sub(times_sigmoid(splat(2), hn::Add(x, x)), splat(1)),
                        series);
}

// Calls use(function) with the activation as a function of a vector, so that loops are compiled for each.
template <class Use>
DDIM_FORMULA void with_activation(graph::Activation activation, const Use& use) {
  using enum graph::Activation::Kind;
  const Vector slope = splat(activation.slope);
  switch (activation.kind) {
    case kNone:
      return use([](Vector x) { return x; });
    case kSilu:
      return use([](Vector x) { return times_sigmoid(x, x); });
    case kLeakyRelu:
      return use([slope](Vector x) { return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(x, slope), x); });
    case kGelu:
      return use([](Vector x) { return gelu(x); });
    case kGeluTanh:
      return use([](Vector x) { return gelu_by_tanh(x); });
    case kMish:
      return use([](Vector x) { return mish(x); });
    case kSigmoid:
      return use([](Vector x) { return keeping_nan(times_sigmoid(splat(1), x), x); });
    case kTanh:
      return use([](Vector x) { return hyperbolic_tangent(x); });
    case kElu:
      return use([slope](Vector x) {
        return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(slope, exp2_plus(hn::Mul(x, splat(kLog2E)), splat(-1))), x);
      });
  }
}
